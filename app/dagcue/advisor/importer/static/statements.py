"""Interprets statements, and follows imports into the user's own modules."""

import ast
from collections import ChainMap
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from dagcue.advisor.importer import constants
from dagcue.advisor.importer.static.calls import Calls
from dagcue.advisor.importer.static.containers import agreed, items_of, mutate, truth_of
from dagcue.advisor.importer.static.expressions import Scope
from dagcue.advisor.importer.static.flow import Ending, Way
from dagcue.advisor.importer.static.graph import Graph
from dagcue.advisor.importer.static.objects import OPAQUE_FUNCTION, Class, Instance, Namespace
from dagcue.advisor.importer.values import UNKNOWN, Imported, Place
from dagcue.advisor.lint.files import DagFiles
from dagcue.advisor.lint.imports import Imports
from dagcue.advisor.lint.module import Module, is_skipped_on_import

_LOOP_EXITS = Way.CONTINUE | Way.BREAK


class Interpreter(Calls):
    """Interprets one DAG file, with whatever it imports."""

    def __init__(self, files: DagFiles, dag_file: Module) -> None:
        super().__init__(Graph(dag_file.path))
        self._files = files
        # The statements in branches that were known not to be taken.
        self.skipped: set[ast.stmt] = set()
        self.imports = Imports[Any](files, dag_file, self._run_module, Namespace, constants.imported_value)

    def _place(self, node: ast.expr | ast.stmt) -> Place:
        return Place(self._files.module_of(node).path, node.lineno)

    def _run_module(self, module: Module, names: dict[str, Any]) -> None:
        # `__file__` is only the file's name, which often gives the DAG's id. The folder is different on
        # Airflow's machines.
        names["__file__"] = module.path.name
        with self.graph.importing(module.path):
            self._run_block(module.tree.body, ChainMap(names))

    def _run_block(self, statements: Sequence[ast.stmt], scope: Scope) -> Ending:
        for index, statement in enumerate(statements):
            ending = self._run_statement(statement, scope)
            if Way.NEXT not in ending.ways:
                self.skipped.update(statements[index + 1 :])
                return ending
            if ending.ways is not Way.NEXT:
                return ending.without(Way.NEXT) | self._run_perhaps(statements[index + 1 :], scope)
        return Ending()

    def _run_statement(self, node: ast.stmt, scope: Scope) -> Ending:
        self._count_step()
        match node:
            case ast.Import() | ast.ImportFrom():
                scope.update(self.imports.bindings(node))
            case ast.FunctionDef():
                scope[node.name] = self.define(node, scope)
            case ast.AsyncFunctionDef(name):
                scope[name] = OPAQUE_FUNCTION
            case ast.ClassDef(name):
                scope[name] = self._define_class(node, scope)
            case ast.Assign(targets, value):
                assigned = self._evaluate(value, scope)
                for target in targets:
                    self._assign(target, assigned, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._evaluate(value, scope), scope)
            case ast.AugAssign(target, op, value):
                result = self._operate(op, self._evaluate(target, scope), self._evaluate(value, scope), node)
                self._assign(target, result, scope)
            case ast.Delete([ast.Subscript(owner, index)]):
                key = self._evaluate(index, scope)
                mutate(self._evaluate(owner, scope), "pop", [key], self.graph.is_certain)
            case ast.Global(names) | ast.Nonlocal(names):
                _forget_outer(names, scope)
            case ast.Expr(value):
                self._evaluate(value, scope)
            case _:
                return self._run_control(node, scope)
        return Ending()

    def _run_control(self, node: ast.stmt, scope: Scope) -> Ending:
        """Interprets a statement that decides what runs next."""
        match node:
            case ast.Return(result):
                return Ending(Way.RETURN, (result and self._evaluate(result, scope),))
            case ast.Break():
                return Ending(Way.BREAK)
            case ast.Continue():
                return Ending(Way.CONTINUE)
            case ast.If(test, body, otherwise):
                truth = False if is_skipped_on_import(test) else truth_of(self._evaluate(test, scope))
                if truth is None:
                    return self._run_branches([body, otherwise], scope)
                self.skipped.update(otherwise if truth else body)
                return self._run_block(body if truth else otherwise, scope)
            case ast.For():
                return self._run_loop(node, scope)
            case ast.While():
                return self._run_unknown_loop(node, scope)
            case ast.Match(_, cases):
                return self._run_branches([*(case.body for case in cases), []], scope)
            case ast.Try():
                return self._run_try(node, scope)
            case ast.With(items, body):
                entered = [self._evaluate(item.context_expr, scope) for item in items]
                for item, value in zip(items, entered, strict=True):
                    if item.optional_vars:
                        self._assign(
                            item.optional_vars, UNKNOWN if isinstance(value, Instance) else value, scope
                        )
                with self.graph.inside(*entered):
                    return self._run_block(body, scope)
        return Ending()

    def _run_try(self, node: ast.Try, scope: Scope) -> Ending:
        only_imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in node.body)
        handlers = [] if only_imports else [handler.body for handler in node.handlers]
        ending = self._run_branches([[*node.body, *node.orelse], *handlers], scope)
        final = self._run_block(node.finalbody, scope)
        return ending | final.without(Way.NEXT) if Way.NEXT in final.ways else final

    def _run_loop(self, node: ast.For, scope: Scope) -> Ending:
        items = items_of(self._evaluate(node.iter, scope))
        if items is None:
            self._assign(node.target, UNKNOWN, scope)
            return self._run_unknown_loop(node, scope)
        self.skipped.update([] if items else node.body)
        # The ways in which an earlier round may have left the loop. All that follows one is uncertain.
        left = Ending(Way.NONE)
        run = self._run_block
        for item in items:
            self._assign(node.target, item, scope)
            ending = run(node.body, scope)
            left |= ending.without(Way.NEXT | Way.CONTINUE)
            run = self._run_perhaps if left.ways else self._run_block
            if not ending.ways & (Way.NEXT | Way.CONTINUE):
                last = Ending(Way.NONE)
                break
        else:
            last = run(node.orelse, scope)
        if Way.BREAK in left.ways:
            if len(items) > 1 and ending.ways is not Way.BREAK:
                self._assign(node.target, UNKNOWN, scope)
            left = left.without(Way.BREAK) | Ending()
        return left | last

    def _run_unknown_loop(self, node: ast.For | ast.While, scope: Scope) -> Ending:
        """Interprets the body of a loop once, when it is not known how often it runs."""
        body = self._run_perhaps(node.body, scope).without(_LOOP_EXITS)
        return body | self._run_perhaps(node.orelse, scope) | Ending()

    def _run_perhaps(self, statements: Sequence[ast.stmt], scope: Scope) -> Ending:
        """Interprets statements that may not be reached, and returns how they end if they are."""
        outcome = scope.new_child()
        with self.graph.uncertain():
            ending = self._run_block(statements, outcome)
        _merge([outcome, scope.new_child()], scope)
        return ending

    def _run_branches(self, branches: list[list[ast.stmt]], scope: Scope) -> Ending:
        """Interprets every branch when it is not known which one runs.

        A branch that ends by raising is left out, since a file that took it would give no DAG at all.
        """
        branches = [each for each in branches if not (each and isinstance(each[-1], ast.Raise))] or [[]]
        if len(branches) == 1:
            return self._run_block(branches[0], scope)
        outcomes, endings = [], []
        for branch in branches:
            outcome = scope.new_child()
            with self.graph.uncertain():
                endings.append(self._run_block(branch, outcome))
            if endings[-1].ways is not Way.RETURN:
                outcomes.append(outcome)
        _merge(outcomes, scope)
        return reduce(or_, endings)

    def _define_class(self, node: ast.ClassDef, scope: Scope) -> Class:
        made = Class(node.name)
        made.inherit([self._evaluate(base, scope) for base in node.bases])
        inherited = (each.fields for each in reversed(made.ancestors) if isinstance(each, Class))
        made.fields = [name for fields in inherited for name in fields]
        body, closure = scope.new_child(made.members), scope.new_child({"__class__": made})
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef):
                body[statement.name] = self.define(statement, body, closure)
                continue
            self._run_statement(statement, body)
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
                made.fields.append(statement.target.id)
        made.fields = list(dict.fromkeys(made.fields))
        if any(base.name.startswith("enum.") for base in made.outside_bases):
            _wrap_enum_members(made, self._place(node))
        return made


def _wrap_enum_members(made: Class, place: Place) -> None:
    """Gives each member of an enum its `name` and `value`. The members of a `StrEnum` are their text."""
    if Imported("enum.StrEnum") not in made.outside_bases:
        plain = {name: value for name, value in made.members.items() if constants.is_plain(value)}
        made.members |= {name: Instance(made, place, {"name": name, "value": plain[name]}) for name in plain}


def _merge(outcomes: list[Scope], scope: Scope) -> None:
    """Binds the names that branches bound. A name keeps a value only if all those that have it agree."""
    for name in {name for outcome in outcomes for name in outcome.maps[0]}:
        scope[name] = agreed([outcome[name] for outcome in outcomes if name in outcome])


def _forget_outer(names: list[str], scope: Scope) -> None:
    """Makes names unknown outside a function that declares them `global`, since it may rebind them."""
    for name in filter(scope.__contains__, names):
        value = scope[name]
        for outer in scope.maps[1:]:
            if name in outer:
                outer[name] = UNKNOWN
        scope[name] = value
