"""What fleet keeps in its state folder: the journal, leases, pinned keys and halted credentials."""
