"""The one place in which the real gateways are chosen. `build_runtime` takes others in their stead."""

from dagcue.gateways.airflow.client import Airflow
from dagcue.gateways.channels.network import NetworkChannel
from dagcue.gateways.protocols import Gateways
from dagcue.gateways.queues.registry import open_queue
from dagcue.gateways.sources.registry import open_source
from dagcue.gateways.threads import new_executor

REAL_GATEWAYS = Gateways(
    airflow=lambda settings, timing: Airflow(settings, timing=timing),
    source=open_source,
    channel=NetworkChannel,
    queue=open_queue,
    executor=new_executor,
)
