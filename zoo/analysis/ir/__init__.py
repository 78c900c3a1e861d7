"""Reading the IR and the pass runs that jobs left."""
