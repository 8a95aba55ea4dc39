"""One capture, from the wait for a finger to the durable decision."""
