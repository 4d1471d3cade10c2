# The default features, and for speech also the first layers of a frozen Whisper. Needs the `whisper` extra.
encoder: openai/whisper-base
