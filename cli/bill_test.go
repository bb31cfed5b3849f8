package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"thinkwire/proxytest"
)

const releaseLog = "../internal/bill/testdata/release.jsonl"

func TestBill(t *testing.T) {
	dir := t.TempDir()
	prices := write(t, filepath.Join(dir, "prices.yaml"), `models: [{match: "open*", price: {prompt: 0.30, completion: 1.20}}]`)
	unpriced := write(t, filepath.Join(dir, "unpriced.yaml"), "upstream: {api_key: '${THINKWIRE_UNSET}'}")
	torn := write(t, filepath.Join(dir, "torn.jsonl"), "\n"+`{"v":1,"ti`)
	for _, tc := range []struct {
		args      string
		status    int
		out, said string
	}{
		{"--by model -c " + prices, 0, "" +
			"model   requests  estimated  uncounted  prompt  cached  completion  reasoning       cost  estimated_cost  unpriced_models\n" +
			"-              1          0          0       0       0           0          0  0.0000000       0.0000000\n" +
			"nope           1          0          0       0       0           0          0  0.0000000       0.0000000\n" +
			"opened         7          0          1      71       0          73         35  0.0001089       0.0000000\n" +
			"total          9          0          1      71       0          73         35  0.0001089       0.0000000\n", ""},
		{"--format json -c " + prices, 0, `"cost": "0.0001089"`, ""},
		{"--format json -c " + unpriced, 0, `"cost": null`, `has no price for the model "opened"`},
		{"--format csv " + releaseLog, 0, "\n,opened,7,0,1,71,0,73,35\n", "counted once: 9"},
		{"--format csv " + torn, 1, "\n,opened,7,0,1,71,0,73,35\n", torn + ":2: the line is torn"},
		{"--format json --month 2026-11", 0, `"rows": []`, ""},
		{"--month 12/2026", 1, "", "is not a month"},
		{"--by teams", 1, "", "the options are team, "},
		{"missing.jsonl", 1, "", "missing.jsonl"},
		{dir, 1, "", "is a folder"},
	} {
		status, out, said := command(strings.Fields("bill " + tc.args + " " + releaseLog)...)
		if status != tc.status || !strings.Contains(out, tc.out) || !strings.Contains(said, tc.said) || (out == "") != (tc.out == "") || (said == "") != (tc.said == "") {
			t.Errorf("%s: status %d\n%s%s", tc.args, status, out, said)
		}
	}
}

func TestBillReadsThisProxysLogFromStandardInput(t *testing.T) {
	proxy := proxytest.Start(t, (&proxytest.Engine{Opened: true}).Start(t).URL, "")
	proxy.Chat(proxytest.Ask("a|b|</think>|c"))
	log, err := os.Open(write(t, filepath.Join(t.TempDir(), "usage.jsonl"), proxy.UsageLines(1)[0].Raw))
	if err != nil {
		t.Fatal(err)
	}
	defer func(stdin *os.File) { os.Stdin, _ = stdin, log.Close() }(os.Stdin)
	os.Stdin = log
	status, out, said := command("bill", "--format", "json")
	if got := gjson.Get(out, "total.[requests,completion_tokens,reasoning_tokens]").Raw; status != 0 || got != "[1,5,2]" {
		t.Errorf("status %d\n%s%s", status, out, said)
	}
}
