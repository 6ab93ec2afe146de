"""File and text formats: RTTM, Audacity labels, subtitles, JSON, CSV, tables and WAV."""
