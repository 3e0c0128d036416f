"""A network in PyBrain's XML opens and runs."""

from pathlib import Path

import tectum

Path("net.xml").write_text("""
<PyBrain><Network name="net" class="pybrain.structure.networks.feedforward.FeedForwardNetwork">
  <Modules>
    <LinearLayer name="in" inmodule="True"><dim val="2"/></LinearLayer>
    <LinearLayer name="out" outmodule="True"><dim val="1"/></LinearLayer>
  </Modules>
  <Connections>
    <FullConnection name="feed">
      <inmod val="in"/><outmod val="out"/><Parameters>[2.0, -1.0]</Parameters>
    </FullConnection>
  </Connections>
</Network></PyBrain>""")
assert tectum.load("net.xml")([[3.0, 1.0]]).item() == 5
