"""The people that a team may have to walk to, as GPX."""

from functools import partial

from skysweep.search.exports.formats import Export
from skysweep.search.exports.waypoints import write_waypoints
from skysweep.search.geoxml import GPX_TYPE, gpx

EXPORT = Export("incidents.gpx", GPX_TYPE, "GPX, for GPS units", partial(write_waypoints, gpx), 20)
