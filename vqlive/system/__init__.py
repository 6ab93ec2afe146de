"""Operating system services: paths, atomic writes, threads, signals and standard streams."""
