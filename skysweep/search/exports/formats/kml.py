"""The people that a team may have to walk to, as KML."""

from functools import partial

from skysweep.search.exports.formats import Export
from skysweep.search.exports.waypoints import write_waypoints
from skysweep.search.geoxml import KML_TYPE, kml

EXPORT = Export("incidents.kml", KML_TYPE, "KML, for Google Earth", partial(write_waypoints, kml), 30)
