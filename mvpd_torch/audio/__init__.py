"""From a file or an array to a checked voice. NumPy only; it knows nothing of labels."""

from mvpd_torch.audio.decoding.files import Audio, Source, decode, file_digest
from mvpd_torch.audio.gate.search import find_voice, read_voice
from mvpd_torch.audio.gate.voice import AudioProperties, Voice

__all__ = ["Audio", "AudioProperties", "Source", "Voice", "decode", "file_digest", "find_voice", "read_voice"]
