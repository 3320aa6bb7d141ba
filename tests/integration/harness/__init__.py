"""What the integration tests share: servers, jobs, and the server as the oracle."""
