from itertools import product

from dagcue.core.access import matches_any, matches_some_under


def words(letters, longest):
    return ["".join(each) for length in range(longest + 1) for each in product(letters, repeat=length)]


def test_a_glob_matches_under_a_name_exactly_if_it_matches_some_type_that_starts_with_it():
    endings = words("a[.", 4)
    for name, glob in product(("a", "a["), words("a[.?*", 4)):
        expected = any(matches_any(f"{name}.{ending}", [glob]) for ending in endings)
        assert matches_some_under(name, [glob]) is expected, (name, glob)
