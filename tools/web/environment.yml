# What lints and tests the report's page and graphs. `./dev` creates it on first use.
name: braze-web
channels:
  - conda-forge
  - nodefaults
dependencies:
  - biome=2.4.10
  - firefox=157.0
  - geckodriver=0.37.1
  - graphviz
  # Firefox needs these, but does not say so.
  - alsa-lib
  - dbus
  - gtk3
