"""make bench: tailrace beside its peers, on a throwaway server and broker."""
