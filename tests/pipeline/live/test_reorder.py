import random

import msgspec
import pytest

from skysweep.footage.transport.log import LogPosition
from skysweep.footage.transport.messages import Chunk, Recording
from skysweep.footage.video.reader import Codec, Packet
from skysweep.pipeline.live.reorder import BufferedChunk, Cursor, ReorderBuffer

RECORDING = Recording(drone="alpha", id="one", source="test", started_at=0)
CHUNKS = 90


def item(sequence, offset, gop):
    packets = [Packet(sequence / 2, sequence % gop == 0, b"x")]
    chunk = Chunk(
        recording=RECORDING, sequence=sequence, codec=Codec("h264", b"", 8, 8), packets=packets, poses=[]
    )
    return BufferedChunk(chunk, LogPosition(offset, offset), 1, None)


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_order_and_the_crashes_every_chunk_is_analysed_or_in_a_segment(seed):
    dice = random.Random(seed)
    gop, sent = dice.choice([1, 3, 10]), [*range(CHUNKS), *dice.sample(range(CHUNKS), 10)]
    sent.sort(key=lambda each: each + dice.choice([0, 0, 0, 0, 0, 2.5, 40]))
    log = [item(sequence, offset, gop) for offset, sequence in enumerate(sent)]
    stored, offset, segments, analysed = msgspec.json.encode(Cursor()), 0, [], set()
    buffer, at, live, crashes = ReorderBuffer(RECORDING, Cursor()), 0, False, 8
    while at < len(log) or buffer.pending:
        if at < len(log):
            buffer.add(log[at])
            at += 1
        while (head := buffer.head) and dice.random() < 0.6:
            can_resume = head.chunk.starts_at_keyframe
            if not live and can_resume and dice.random() < 0.2:
                buffer.go_live(head)
                live = True
            if live := live and dice.random() < 0.9:
                buffer.take_live(head, can_resume)
                analysed.add(head.chunk.sequence)
            else:
                buffer.defer(head, can_resume)
        if dice.random() < 0.3:
            stored, offset = (
                msgspec.json.encode(buffer.cursor),
                (buffer.needed_from or LogPosition(at, 0)).offset,
            )
            segments, buffer.segments = segments + buffer.segments, []
        if crashes and dice.random() < 0.05:
            buffer = ReorderBuffer(RECORDING, msgspec.json.decode(stored, type=Cursor))
            at, live, crashes = offset, False, crashes - 1
    buffer.close_segment()
    for each in segments + buffer.segments:
        held = sent[each.first_offset : each.last_offset + 1]
        assert each.first in held
        analysed |= {sequence for sequence in held if each.first <= sequence <= each.last}
    assert analysed == set(range(CHUNKS))
    assert buffer.cursor.holes == []
