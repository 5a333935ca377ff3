"""Frame-exact video, sound, proxies and features from pixels."""
