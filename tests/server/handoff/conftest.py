from dataclasses import replace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from lxml import etree

from skysweep.search.media.crops import crop_picture
from skysweep.server.api.app import create_app
from tests.search.tracking.world import SPLIT, Pass, merge_all
from tests.support import TOKEN

PICTURE = crop_picture(np.random.default_rng(0).integers(90, 120, (99, 99, 3), np.uint8), (35, 35, 65, 65))


def with_pictures(looks):
    for look in looks:
        yield replace(look, sightings=[replace(each, picture=PICTURE) for each in look.sightings])


class Desk:
    """A coordinator at the API."""

    def __init__(self, client, store):
        self.client, self.store = client, store

    def find(self, count, centre=SPLIT, **options):
        """The numbers of that many new people, in a row."""
        before = {each.id for each in self.store.incidents()}
        people_m = [(5 * index - 15, 0) for index in range(count)]
        looks = Pass(**{"drone": "alpha", "seconds": 3, **options}).looks(people_m, centre)
        merge_all(self.store, with_pictures(looks))
        return sorted({each.id for each in self.store.incidents()} - before)

    def edit(self, number, action, **fields):
        body = {"action": action, "edit": self.store.incident(number).edit, **fields}
        answer = self.client.post(f"/api/v1/incidents/{number}/edits", json=body)
        assert answer.status_code == 200, answer.text

    def export(self, name, **query):
        answer = self.client.get(f"/api/v1/exports/{name}", params=query)
        assert answer.status_code == 200, answer.text
        return answer.content


@pytest.fixture(scope="module")
def client(redis_settings):
    with TestClient(create_app(redis_settings), headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        yield client


@pytest.fixture
def desk(client, store):
    return Desk(client, store)


@pytest.fixture(scope="session")
def validate(shared_data):
    """Checks a document against an official schema, with no network."""

    class Beside(etree.Resolver):
        def resolve(self, url, _id, context):
            return self.resolve_filename(str(shared_data / "schemas" / url.rsplit("/", 1)[-1]), context)

    parser = etree.XMLParser(no_network=True)
    parser.resolvers.add(Beside())

    def check(document, schema):
        etree.XMLSchema(etree.parse(schema, parser)).assertValid(etree.fromstring(document))

    return check
