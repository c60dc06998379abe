"""The private channel, over which commands hand their work to a running `fleet serve`."""
