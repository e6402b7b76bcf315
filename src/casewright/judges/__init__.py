"""The judges that decide checks on meaning: a hosted model, or the local one."""
