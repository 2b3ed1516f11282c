"""What background jobs share: leases, progress, and passes on threads or a cluster."""
