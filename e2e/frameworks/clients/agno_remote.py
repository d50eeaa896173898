"""What the two uses of Agno's A2AClient share."""

from agno.client.a2a import A2AClient

from common import endpoint_in


def client_for(card_url: str) -> A2AClient:
    endpoint = endpoint_in(card_url)
    if endpoint.endswith("/v1/message:stream"):
        return A2AClient(endpoint.removesuffix("/v1/message:stream"))
    return A2AClient(endpoint, protocol="json-rpc")
