import pytest

from dagcue.gateways.queues.sqs import client_defaults


@pytest.mark.parametrize(
    ("url", "region", "endpoint"),
    [
        ("https://sqs.eu-west-1.amazonaws.com/1/q", "eu-west-1", None),
        ("https://vpce-1-a.sqs.us-gov-west-1.vpce.amazonaws.com/1/q", "us-gov-west-1", None),
        ("http://127.0.0.1:9324/1/q", None, "http://127.0.0.1:9324"),
    ],
)
def test_the_url_gives_the_region_and_any_other_endpoint(url, region, endpoint):
    defaults = client_defaults(url)
    assert (defaults.get("region_name"), defaults.get("endpoint_url")) == (region, endpoint)
