"""How Kafka's clients reach the brokers."""

import ssl
from typing import Any

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError

from skysweep.core.errors import InputError
from skysweep.core.settings.log import LogSettings


def client_options(log: LogSettings) -> dict[str, Any]:
    """Keyword arguments for each of aiokafka's clients."""
    options: dict[str, Any] = {"bootstrap_servers": log.kafka_address, "security_protocol": "PLAINTEXT"}
    if bool(log.kafka_user or log.kafka_ca) if log.kafka_tls is None else log.kafka_tls:
        try:
            context = ssl.create_default_context(cadata=log.kafka_ca)
        except ssl.SSLError as error:
            raise InputError(f"setting log.kafka_ca: {error}") from error
        options |= {"security_protocol": "SSL", "ssl_context": context}
    if log.kafka_password is not None:
        options |= {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": log.kafka_mechanism,
            "sasl_plain_username": log.kafka_user,
            "sasl_plain_password": log.kafka_password.get_secret_value(),
        }
    return options


async def connection_problem(options: dict[str, Any]) -> str | None:
    """Why the first broker refuses. aiokafka's clients say the same of a wrong password as of no broker."""
    options = dict(options)
    host, port, _ = collect_hosts(options.pop("bootstrap_servers"), randomize=False)[0]
    try:
        (await create_conn(host, port, request_timeout_ms=3000, **options)).close()
    except (KafkaError, OSError) as error:
        return str(error) or "no answer"
    return None
