package function

func init() {
	// Values that do not vary have no shape.
	for name, engineName := range map[string]string{"skew": "skewness", "kurtosis": "kurtosis"} {
		extend("%s(float8) float8", name).kind(Aggregate).seesNulls().emits(func(site *Site) string {
			return "CASE WHEN " + engine("min")(site) + " < " + engine("max")(site) + " THEN " + engine(engineName)(site) + " END"
		})
	}
}
