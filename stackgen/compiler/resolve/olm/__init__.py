"""The conversion of an OLM bundle (`registry+v1`) to plain objects, for clusters that don't run OLM."""
