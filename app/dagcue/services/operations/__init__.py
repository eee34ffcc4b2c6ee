"""Running the service: start-up, health, holds, retention and metrics."""
