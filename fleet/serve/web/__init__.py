"""What `fleet serve` offers over HTTP, and who may use it."""
