"""Creates tables, and raises their capacity for the length of a load."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fastgeo.dynamodb._items import Cost
from fastgeo.dynamodb._layout import Capacity, DynamoDBError, billing

# Holds the resting and the raised capacity during a load, so that the next one can tidy up after a kill.
TAG = "fastgeo-capacity"
WAIT_SECONDS = 3600
# DescribeTable may not see a new table at once.
UNSEEN_SECONDS = 30
PARTITION_WRITE_UNITS = 1000
NEW_ON_DEMAND_WRITE_UNITS = 4000
_READ_UNIT_BYTES = 4096
# For guessing, from a table's size, the units that deleting its old items may take.
_BYTES_PER_DELETION_UNIT = 100


def import_capacity(cost: Cost, stored_bytes: int, write_units: int | None) -> Capacity:
    """Enough to write, and to read back, in ten seconds each, within bounds: capacity is billed by the hour."""

    def bounded(units: int) -> int:
        return min(max(units // 10, 100), 10_000)

    read_units = max(cost.bytes, stored_bytes) // _READ_UNIT_BYTES
    needed = max(cost.write_units, stored_bytes // _BYTES_PER_DELETION_UNIT)
    return Capacity(bounded(read_units), write_units or bounded(needed))


def expected_seconds(cost: Cost, write_units: int) -> float:
    return max(cost.write_units / write_units, cost.busiest_head_units / PARTITION_WRITE_UNITS)


def capacity_of(table: dict[str, Any]) -> Capacity | None:
    """None for on-demand billing."""
    if table.get("BillingModeSummary", {}).get("BillingMode") == "PAY_PER_REQUEST":
        return None
    units = table["ProvisionedThroughput"]
    return Capacity(units["ReadCapacityUnits"], units["WriteCapacityUnits"])


def describe(client: Any, name: str) -> dict[str, Any] | None:
    try:
        return client.describe_table(TableName=name)["Table"]
    except client.exceptions.ResourceNotFoundException:
        return None


def when_active(client: Any, name: str) -> dict[str, Any]:
    """The table's description, once it is ready. boto3's own waiter looks only every 20 seconds."""
    started, pause = time.monotonic(), 0.02
    while True:
        table, waited = describe(client, name), time.monotonic() - started
        if not table and waited >= UNSEEN_SECONDS:
            raise DynamoDBError(f"table {name} is gone; did something delete it?")
        status = table["TableStatus"] if table else "CREATING"
        if table and status == "ACTIVE":
            return table
        if status not in ("CREATING", "UPDATING") or waited > WAIT_SECONDS:
            raise DynamoDBError(f"table {name} is {status}; load it once it is ACTIVE")
        time.sleep(pause)
        pause = min(2 * pause, 5)


def _set(client: Any, name: str, capacity: Capacity | None) -> None:
    """A table that is billed on demand stays so."""
    if capacity_of(when_active(client, name)) not in (None, capacity):
        client.update_table(TableName=name, **billing(capacity))
        when_active(client, name)


def resting_capacity(client: Any, table: dict[str, Any]) -> Capacity | None:
    """The table's capacity, unless that is what a killed load left raised."""
    current = capacity_of(table)
    with suppress(client.exceptions.ClientError):
        for tag in client.list_tags_of_resource(ResourceArn=table["TableArn"])["Tags"] if current else ():
            if tag["Key"] == TAG and tag["Value"].split()[2:] == [str(units) for units in current or ()]:
                return Capacity(*map(int, tag["Value"].split()[:2]))
    return current


@contextmanager
def raised(
    client: Any,
    table: dict[str, Any],
    resting: Capacity,
    needed: Capacity,
    final: Capacity | None,
    note: Callable[[str], None],
) -> Iterator[None]:
    """Ends at `final` after a success, and otherwise back at `resting`.

    Reads and writes come down together, as a table may be lowered only a few times a day.
    """
    name, arn = table["TableName"], table["TableArn"]
    high = Capacity(*map(max, needed, final or resting, resting, capacity_of(table) or resting))
    try:
        client.tag_resource(ResourceArn=arn, Tags=[{"Key": TAG, "Value": " ".join(map(str, resting + high))}])
    except client.exceptions.ClientError:
        note(f"{name}: cannot be tagged, so if this process is killed, lower its capacity by hand")
    left: Capacity | None = resting
    try:
        note(f"{name}: {high} during the load")
        _set(client, name, high)
        yield
        _set(client, name, final)
        left = final
    finally:
        try:
            _set(client, name, left)
        except BaseException:
            note(
                f"{name}: its capacity may still be raised, and billed. Lower it with: aws dynamodb update-table "
                f"--table-name {name} --provisioned-throughput "
                f"ReadCapacityUnits={resting.read},WriteCapacityUnits={resting.write}"
            )
            raise
        with suppress(client.exceptions.ClientError):
            client.untag_resource(ResourceArn=arn, TagKeys=[TAG])
        note(f"{name}: left with {left or 'on-demand billing'}")
