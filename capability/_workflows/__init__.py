"""The owner's tasks, each made of resolving and running. They return data, which the interfaces print."""
