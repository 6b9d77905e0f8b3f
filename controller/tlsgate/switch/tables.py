"""Reads and changes the state of a switch that runs the pipeline."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import finsy
from finsy.proto import p4r

from tlsgate.policy.compiled import CompiledPolicy
from tlsgate.running.config import SwitchConfig
from tlsgate.switch import entries
from tlsgate.switch.connection import DELETE, INSERT, MODIFY, Connection
from tlsgate.switch.pipeline import TALLIES


class Selection(NamedTuple):
    policy: str | None
    generation: int
    enforcing: bool
    punt_port: int


class Tables:
    def __init__(self, connection: Connection, schema: finsy.P4Schema) -> None:
        self.connection = connection
        self._schema = schema
        self.use: dict[str, dict[str, int]] = {}

    def _encode(self, items: Iterable[Any]) -> list[p4r.Entity]:
        return [item.encode(self._schema) for item in items]

    async def _read(self, *patterns: Any) -> list[p4r.Entity]:
        return await self.connection.read(*self._encode(patterns))

    async def runs_pipeline(self) -> bool:
        return await self.connection.cookie() == self._schema.p4cookie

    async def selection(self) -> Selection:
        [entity] = await self._read(finsy.P4TableEntry("policy_selector", is_default_action=True))
        entry = finsy.P4TableEntry.decode(entity, self._schema)
        mode = entry.action.args if isinstance(entry.action, finsy.P4TableAction) else {}
        generation, enforcing, port = (
            mode.get(key, 0) for key in ("generation", "enforcing", "punt_port")
        )
        return Selection(entry.metadata.decode() or None, generation, bool(enforcing), port)

    async def tallies(self) -> dict[str, int]:
        cells = [
            entity.counter_entry for entity in await self._read(finsy.P4CounterEntry("tallies"))
        ]
        counts = {cell.index.index: cell.data.packet_count for cell in cells}
        return {name: counts[index] for index, name in enumerate(TALLIES, 1)}

    async def _delete_policies(self, but: int | None = None) -> None:
        found = await self._read(*map(finsy.P4TableEntry, entries.POLICY_TABLES))
        await self.connection.write(DELETE, [item for item in found if _generation(item) != but])

    async def fill(self, policy: CompiledPolicy, generation: int, in_force: int) -> None:
        """Write a generation, in place of all but the one in force."""
        rows = await asyncio.to_thread(entries.policy_entries, policy, generation, self._schema)
        encoded = await asyncio.to_thread(self._encode, rows)
        await self._delete_policies(but=in_force)
        await self.connection.write(INSERT, encoded)
        used = Counter(row.table_id for row in rows)
        self.use = {
            table: {"used": used[table], "size": self._schema.tables[table].size // 2}
            for table in entries.POLICY_TABLES
        }

    async def select(self, selector: finsy.P4TableEntry) -> None:
        await self.connection.write(MODIFY, self._encode([selector]))

    async def put(self, item: finsy.P4CloneSessionEntry | finsy.P4DigestEntry) -> None:
        await self.connection.put(item.encode(self._schema))

    async def set_ports(self, config: SwitchConfig | None, forwarding: bool = True) -> None:
        """Leaves alone the entries that are already right, so that no frame is lost."""
        wanted = self._encode(entries.port_entries(config, forwarding) if config else [])
        found = await self._read(finsy.P4TableEntry("ports"))
        await self.connection.write(DELETE, [item for item in found if item not in wanted])
        await self.connection.write(INSERT, [item for item in wanted if item not in found])

    async def clear(self) -> None:
        await self.set_ports(None)
        await self.select(entries.selector_entry(CompiledPolicy(""), 0, False, False, 0))
        await self._delete_policies()
        # The digest entry stays: BMv2 aborts if it is deleted while digests wait to be sent.
        await self.put(entries.copy_session(0))
        await self.connection.write(DELETE, self._encode([entries.copy_session(0)]))


def _generation(entity: p4r.Entity) -> int:
    first = min(entity.table_entry.match, key=lambda field: field.field_id)
    return int.from_bytes(first.exact.value)
