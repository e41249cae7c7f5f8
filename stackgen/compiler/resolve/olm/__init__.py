"""An OLM operator bundle (`registry+v1`) to plain objects, for clusters that don't run OLM."""
