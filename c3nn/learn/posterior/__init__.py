"""From the few numbers to which a step compresses a map, to a posterior of the parameters."""
