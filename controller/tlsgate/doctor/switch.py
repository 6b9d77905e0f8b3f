"""Whether a switch can be reached, and which pipeline it runs. Its controller is not disturbed."""

import asyncio
from contextlib import aclosing

from tlsgate.doctor.machine import check_private
from tlsgate.doctor.remarks import Remarks, fault, ok
from tlsgate.errors import TlsgateError
from tlsgate.running.config import SwitchConfig
from tlsgate.switch.connection import Connection, UnreachableError
from tlsgate.switch.pipeline import Pipeline


async def _cookie(config: SwitchConfig) -> int | None:
    async with aclosing(Connection(config)) as connection:
        await connection.check()
        return await connection.cookie()


def check_switch(config: SwitchConfig) -> Remarks:
    own_cookie = None
    try:
        pipeline = Pipeline(config.pipeline)
        pipeline.check_ports(config.all_ports)
        own_cookie = pipeline.with_program().p4cookie
    except (TlsgateError, OSError) as error:
        yield fault(str(error), "give --pipeline a folder that p4c wrote, and ports that suit it")
    if config.key:
        yield from check_private(config.key)
    try:
        cookie = asyncio.run(_cookie(config))
    except UnreachableError as error:
        mend = "start its P4Runtime server there, with TLS on both sides or on neither"
        yield fault(str(error), f"{mend}; each side's CA must know the other's certificate")
        return
    except (TlsgateError, OSError) as error:
        yield fault(str(error), "correct --device-id, or --ca, --cert and --key")
        return
    subject = f"the switch at {config.switch}"
    if not cookie:
        yield ok(f"{subject} answers, and run will give it the pipeline")
    elif cookie == own_cookie:
        yield ok(f"{subject} runs this pipeline, and run will adopt it")
    else:
        yield fault(
            f"{subject} runs another pipeline, which run would replace, wiping its state",
            "if that is meant, start at a quiet time; if not, correct --switch or --pipeline",
        )
