"""The daemon in production: closed to strangers, bounded under load, and easy to look after."""
