"""What a project keeps: suite files, snapshots, versions, reports and run history."""
