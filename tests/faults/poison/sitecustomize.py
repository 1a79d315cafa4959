"""Makes Ray's workers die on a marked packet, as they would on a flaw in FFmpeg."""

import os
import sys

if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    import av

    class _Packet:
        def __new__(cls, data):
            if data.endswith(b"poison"):
                os.kill(os.getpid(), 9)
            return av.Packet(data)

    from skysweep.footage.video import decoder

    decoder.av = type("av", (), {**vars(av), "Packet": _Packet})
