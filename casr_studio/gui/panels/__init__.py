"""The panels around the video. Each shows the session and forwards intent."""
