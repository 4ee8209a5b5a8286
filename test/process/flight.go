package process

import "regexp"

var flightLine = regexp.MustCompile(`msg="serving Flight SQL" address=(\S+)`)

// FlightAddress is that of the port which --flight opens, or empty.
func (s *Server) FlightAddress() string {
	if match := flightLine.FindStringSubmatch(s.Log()); match != nil {
		return match[1]
	}
	return ""
}
