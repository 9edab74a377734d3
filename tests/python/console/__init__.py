"""The web console, in headless Chromium against the real daemon."""
