"""Audio input and output: file decoding, microphone capture, playback and buffering."""
