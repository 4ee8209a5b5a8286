package reach

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/tarn-db/tarn/internal/sql/sqlerr"
	"github.com/tarn-db/tarn/internal/storage/remote"
)

// The schemes of locations.
const (
	File  = "file"
	S3    = remote.S3
	Azure = remote.Azure
	GCS   = remote.GCS
)

// Location is a place that a user has named. It holds no secret.
type Location struct {
	Scheme   string `json:"scheme"`
	Endpoint string `json:"endpoint,omitempty"` // A URL, if the text names a host that is not the provider's own.
	Region   string `json:"region,omitempty"`
	Account  string `json:"account,omitempty"` // Azure's, if the text names it.
	Bucket   string `json:"bucket,omitempty"`  // Or container. Files have none.
	// Key is a key, or the start of some. That of a file is its absolute path without the first slash.
	Key string `json:"key,omitempty"`
}

var (
	bucketName  = regexp.MustCompile(`^[A-Za-z0-9$][A-Za-z0-9._-]{0,254}$`)
	accountName = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	regionName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)
	awsHost     = regexp.MustCompile(`^(?:(.+)\.)?s3(?:[.-]([a-z]{2}(?:-[a-z]+)+-\d))?\.amazonaws\.com$`)
	azureHost   = regexp.MustCompile(`^([a-z0-9]+)\.(?:blob|dfs)\.core\.windows\.net$`)
	signed      = regexp.MustCompile(`(?i)[?&](?:sig|x-amz-signature|x-goog-signature)=`)
	settings    = regexp.MustCompile(`\?(\w+=[^?]*)$`)

	// schemes holds Hadoop's spellings too, which the metadata of tables uses.
	schemes = map[string]string{
		"file": File, "s3": S3, "s3a": S3, "s3n": S3, "gs": GCS, "gcs": GCS,
		"az": Azure, "azblob": Azure, "abfs": Azure, "abfss": Azure, "wasb": Azure, "wasbs": Azure,
	}
)

// KnowsScheme reports whether a URL with that scheme is a location.
func KnowsScheme(name string) bool { return schemes[strings.ToLower(name)] != "" }

const maxLocation = 4096

// malformed leaves the text out, because a mistaken one may hold a secret.
func malformed(reason string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "the location is not valid: %s", reason).
		WithHint("Write file:///folder/, s3://bucket/prefix, az://container/prefix, gs://bucket/prefix or /s3/HOST/bucket/prefix.")
}

// Parse reads a location in one of these forms. As in Iceberg's metadata, a path is not percent-encoded.
//
//	file:///path            file:/path              /path
//	s3://BUCKET/key         /s3/HOST/BUCKET/key     /s3/BUCKET.s3.amazonaws.com/key
//	az://CONTAINER/key      /az/HOST/CONTAINER/key  abfss://CONTAINER@HOST/key
//	gs://BUCKET/key         /gs/HOST/BUCKET/key
//
// A remote one may end in ?endpoint=URL&region=NAME&account=NAME.
func Parse(text string) (Location, error) {
	if len(text) > maxLocation || strings.ContainsRune(text, 0) {
		return Location{}, malformed("it is too long, or holds a zero byte")
	}
	if signed.MatchString(text) {
		return Location{}, malformed("a signature belongs in an authorization")
	}
	if rest, rooted := strings.CutPrefix(text, "/"); rooted {
		first, rest, _ := strings.Cut(rest, "/")
		if scheme := strings.ToLower(first); scheme == S3 || scheme == Azure || scheme == GCS {
			return parseRemote(scheme, rest, true)
		}
		return parseFile(text)
	}
	name, rest, _ := strings.Cut(text, ":")
	switch scheme := schemes[strings.ToLower(name)]; {
	case scheme == File:
		return parseFile(rest)
	case scheme == "" || !strings.HasPrefix(rest, "//"):
		return Location{}, malformed("it has no known scheme")
	default:
		return parseRemote(scheme, rest[2:], false)
	}
}

func parseFile(name string) (Location, error) {
	if rest, hosted := strings.CutPrefix(name, "//"); hosted {
		name = strings.TrimPrefix(rest, "localhost")
	}
	if !strings.HasPrefix(name, "/") {
		return Location{}, malformed("a file's path must be absolute")
	}
	key := path.Clean(name)[1:]
	if last := name[strings.LastIndexByte(name, '/')+1:]; key != "" && (last == "" || last == "." || last == "..") {
		key += "/"
	}
	return Location{Scheme: File, Key: key}, nil
}

func parseRemote(scheme, text string, hostFirst bool) (l Location, err error) {
	l.Scheme = scheme
	var query string
	if match := settings.FindStringSubmatch(text); match != nil {
		text, query = strings.TrimSuffix(text, match[0]), match[1]
	}
	first, rest, _ := strings.Cut(text, "/")
	container, host, hadoop := strings.Cut(first, "@")
	switch {
	case hadoop && scheme == Azure:
		l.Bucket = container
		err = l.setHost(host)
	case hostFirst || awsHost.MatchString(first) || azureHost.MatchString(first):
		err = l.setHost(first)
	default:
		l.Bucket = first
	}
	if l.Key = rest; l.Bucket == "" && first != "" {
		l.Bucket, l.Key, _ = strings.Cut(rest, "/")
	}
	if err = cmp.Or(err, l.setOptions(query)); err != nil {
		return Location{}, err
	}
	if !bucketName.MatchString(l.Bucket) {
		return Location{}, malformed("it names no bucket, or one that cannot exist")
	}
	if l.Account != "" && !accountName.MatchString(l.Account) {
		return Location{}, malformed("an account's name is 3 to 24 small letters and digits")
	}
	return l, CheckRegion(l.Region)
}

func (l *Location) setHost(host string) (err error) {
	host = strings.ToLower(host)
	if match := awsHost.FindStringSubmatch(host); match != nil && l.Scheme == S3 {
		l.Bucket, l.Region = match[1], match[2]
	} else if match := azureHost.FindStringSubmatch(host); match != nil && l.Scheme == Azure {
		l.Account = match[1]
	} else if host != "storage.googleapis.com" || l.Scheme != GCS {
		l.Endpoint, err = CleanEndpoint("https://" + host)
	}
	return err
}

func (l *Location) setOptions(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return malformed("its options cannot be read")
	}
	for name := range values {
		switch value := values.Get(name); name {
		case "endpoint":
			if l.Endpoint, err = CleanEndpoint(value); err != nil {
				return err
			}
		case "region":
			l.Region = value
		case "account":
			l.Account = value
		case "prefix": // This and the next are how other programs that use gocloud.dev write it.
			l.Key += value
		case "use_path_style", "s3ForcePathStyle":
			if value != "true" {
				return sqlerr.Unsupported("naming a bucket in the host of an endpoint")
			}
		default:
			return malformed("its only options are endpoint, region and account")
		}
	}
	return nil
}

// CheckRegion refuses what is neither empty nor a region's name, which becomes part of a host's.
func CheckRegion(region string) error {
	if region != "" && !regionName.MatchString(region) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a region's name is letters, digits and hyphens")
	}
	return nil
}

// String is a text that parses as l.
func (l Location) String() string {
	var options []string
	for _, option := range [][2]string{{"endpoint", l.Endpoint}, {"region", l.Region}, {"account", l.Account}} {
		if option[1] != "" {
			options = append(options, option[0]+"="+option[1])
		}
	}
	if options == nil {
		return l.URL()
	}
	return l.URL() + "?" + strings.Join(options, "&")
}

// URL is the name by which other engines know the place. It says nothing of endpoints.
func (l Location) URL() string {
	if l.Scheme == Azure && l.Account != "" {
		return "abfss://" + l.Bucket + "@" + l.Account + ".dfs.core.windows.net/" + l.Key
	}
	return l.Scheme + "://" + l.Bucket + "/" + l.Key
}

// At returns the location of another key in the same bucket.
func (l Location) At(key string) Location {
	l.Key = key
	return l
}

// under reports whether a key is a prefix itself or lies below it. "a" covers "a/b" and not "ab".
func under(key, prefix string) bool {
	prefix = strings.TrimSuffix(prefix, "/")
	rest, ok := strings.CutPrefix(key, prefix)
	return ok && (prefix == "" || rest == "" || rest[0] == '/')
}

// climbs reports whether a key has a part that a file system, or a proxy, would take as a move.
func climbs(key string) bool {
	for part := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '/' || r == '\\' }) {
		if part == "." || part == ".." {
			return true
		}
	}
	return false
}
