from testkit.footprint import watched as watched
