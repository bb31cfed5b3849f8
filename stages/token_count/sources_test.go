package tokencount

import (
	"strings"
	"testing"

	"thinkwire/stages"
)

func TestByLabels(t *testing.T) {
	closer := []string{"</think>"}
	checkCounts(t, map[string]countCase{
		"ids":                             {reply{script: "<|ab|>4$", shows: ids, completion: 6}, "2/6 ids"},
		"running totals":                  {reply{script: "<|ab|>4$", shows: totals, completion: 6}, "2/6 usage"},
		"logprobs":                        {reply{script: "ab|>4$", shows: logprobs, completion: 5}, "2/5 usage"},
		"ids in one choice":               {reply{script: "a>4$&/", shows: ids, completion: 4}, "1/4 ids"},
		"ids taken as totals":             {reply{script: "a>4$", shows: ids, completion: 4, source: fromUsage}, "1/4 usage"},
		"totals where ids are demanded":   {reply{script: "a>4$", shows: totals, completion: 4, source: fromIDs}, "1/4 estimate no_tokens"},
		"missing ids":                     {reply{script: "a>4$", shows: ids, completion: 5}, "1/5 ids tokens_missing"},
		"missing ids in the block":        {reply{script: "ab", shows: ids, completion: 3, parsed: true}, "2/3 ids tokens_missing"},
		"more tokens than the total":      {reply{script: "a>4$", shows: totals, completion: 3}, "1/3 usage tokens_missing"},
		"no total":                        {reply{script: "a>4$", shows: ids, completion: stages.Unknown}, "1/4 ids no_usage"},
		"no tokens at all":                {reply{script: "a>4", completion: 0}, "0/0 estimate no_tokens"},
		"unseen tokens after the block":   {reply{script: "a>4|/", shows: totals, completion: 5}, "1/5 usage"},
		"an unseen end token in it":       {reply{script: "a|b.", shows: totals, completion: 3}, "2/3 usage"},
		"more than that":                  {reply{script: "a|b.", shows: totals, completion: 4}, "2/4 usage tokens_missing"},
		"that, and a choice that was cut": {reply{script: "a.&b", shows: totals, completion: 3}, "2/3 usage tokens_missing"},
		"unseen tokens in a cut block":    {reply{script: "<|a&>4", shows: totals, completion: 6}, "3/6 usage tokens_missing"},
		"unseen tokens after the opener":  {reply{script: "<", shows: totals, completion: 2, source: fromUsage}, "1/2 usage tokens_missing"},

		"a stop string's token":         {reply{script: "<a/", shows: totals, completion: 3, stops: []string{"END"}}, "2/3 usage"},
		"one that was shown":            {reply{script: "<a/", shows: totals, completion: 2, stops: []string{"END"}}, "1/2 usage"},
		"several of them":               {reply{script: "<a/", shows: totals, completion: 4, stops: []string{"END"}}, "3/4 usage tokens_missing"},
		"one without totals":            {reply{script: "<a/", shows: logprobs, completion: 3, stops: []string{"END"}}, "1/3 usage tokens_missing"},
		"one in only some choices":      {reply{script: "<a/&<a", shows: totals, completion: 5, stops: []string{"END"}}, "3/5 usage tokens_missing"},
		"a stop at the closer":          {reply{script: "<a/", shows: totals, completion: 3, stops: closer}, "1/3 usage"},
		"that, with its token shown":    {reply{script: "<ab/", shows: totals, completion: 3, stops: closer}, "1/3 usage tokens_missing"},
		"that, with ids":                {reply{script: "<a/", shows: ids, completion: 2, stops: closer}, "1/2 ids"},
		"that, after the block":         {reply{script: "<a>4/", shows: totals, completion: 5, stops: closer}, "1/5 usage"},
		"a closer of several tokens":    {reply{script: "<a/", shows: totals, completion: 3, stops: closer, backend: fakeBackend{spellsCloser: true}}, "2/3 usage tokens_missing"},
		"a stop that is part of it":     {reply{script: "<a/", shows: totals, completion: 3, stops: []string{"</"}}, "2/3 usage tokens_missing"},
		"a stop that it is part of":     {reply{script: "<a/", shows: totals, completion: 3, stops: []string{"</think>\n"}}, "2/3 usage tokens_missing"},
		"a stop that no format touches": {reply{script: "<a/", shows: totals, completion: 3, stops: closer, unsplit: true}, "2/3 usage"},
	})
}

func TestByBackend(t *testing.T) {
	const inexact = "2/5 backend backend_inexact"
	stops := []string{"END"}
	checkCounts(t, map[string]countCase{
		"an exact count":           {reply{script: "ab>4$", completion: 5, own: new(2), backend: exact, parsed: true}, "2/5 backend"},
		"one not known to be":      {reply{script: "ab>4$", completion: 5, own: new(2), parsed: true}, inexact},
		"the proxy has split":      {reply{script: "ab>4$", completion: 5, own: new(2), backend: exact}, inexact},
		"a stream with stops":      {reply{script: "ab>4$", completion: 5, own: new(2), backend: exact, parsed: true, stops: stops}, inexact},
		"a stream beyond ASCII":    {reply{script: "é|b>4$&/", completion: 5, own: new(2), backend: exact, parsed: true}, inexact},
		"a whole reply with both":  {reply{script: "éb>4$", completion: 5, own: new(2), backend: exact, parsed: true, stops: stops, whole: true}, "2/5 backend"},
		"ids that are in doubt":    {reply{script: "a?b>4$", shows: ids, completion: 5, own: new(2), backend: exact, parsed: true}, inexact},
		"ids that are not":         {reply{script: "ab>4$", shows: ids, completion: 6, own: new(2), backend: exact, parsed: true}, "2/6 backend"},
		"totals that are in doubt": {reply{script: "a?b>4$", shows: totals, completion: 5, own: new(2), backend: exact, parsed: true}, "2/5 backend"},
		"a count of unseen text":   {reply{script: "!4$", doubt: stages.StartGuessed, completion: 5, own: new(2)}, inexact},
		"0 beside reasoning":       {reply{script: "ab>4$", completion: 5, own: new(0), source: fromBackend}, "2/5 estimate no_tokens"},
		"0 without any":            {reply{script: "4$", completion: 2, own: new(0), source: fromBackend}, "0/2 backend"},
		"that, in auto":            {reply{script: "4$", completion: 2, own: new(0)}, "0/2 text"},
		"that, with a guess":       {reply{script: "!4$", doubt: stages.StartGuessed, completion: 2, own: new(0), source: fromBackend}, "0/2 backend start_guessed"},
		"that, with unsure tokens": {reply{script: "?4$", shows: ids, completion: 2, own: new(0), source: fromBackend}, "0/2 backend"},
		"a guess, and a count":     {reply{script: "!ab>4$", doubt: stages.StartGuessed, completion: 5, own: new(2), backend: exact, parsed: true}, "2/5 backend"},
		"another source":           {reply{script: "ab>4$", completion: 5, own: new(3), source: fromIDs}, "2/5 estimate no_tokens"},
	})
}

func TestByText(t *testing.T) {
	checkCounts(t, map[string]countCase{
		"only an answer":              {reply{script: "44$", completion: 9}, "0/9 text"},
		"that, by a guess":            {reply{script: "!44$", doubt: stages.StartGuessed, completion: 9}, "0/9 text start_guessed"},
		"a doubt about tokens only":   {reply{script: "!44$", doubt: stages.BoundaryUnplaced, completion: 9}, "0/9 text"},
		"only markers":                {reply{script: "<|>$", completion: 3}, "0/3 text"},
		"a token between them":        {reply{script: "<", completion: 2}, "0/2 text tokens_missing"},
		"one token without text":      {reply{script: "$", completion: 2}, "0/2 text"},
		"that, in an open block":      {reply{script: "$", completion: 2, opened: true}, "0/2 text tokens_missing"},
		"several without text":        {reply{script: "$", completion: 3}, "0/3 text tokens_missing"},
		"only reasoning":              {reply{script: "a|_&/", completion: 7}, "7/7 text"},
		"that, up to a stop string":   {reply{script: "a/", completion: 7, stops: []string{"END"}}, "7/7 text"},
		"one that may be the closer":  {reply{script: "a/", completion: 7, stops: []string{"</"}}, "7/7 estimate no_tokens"},
		"one that did not come":       {reply{script: "a", completion: 7, stops: []string{"</"}}, "7/7 text"},
		"reasoning and an end token":  {reply{script: "a$", completion: 7}, "6/7 estimate no_tokens"},
		"what may be padding":         {reply{script: "_", completion: 7}, "7/7 estimate no_tokens"},
		"reasoning from a parser":     {reply{script: "a", completion: 7, parsed: true}, "7/7 estimate no_tokens"},
		"reasoning without a total":   {reply{script: "a|b", completion: stages.Unknown}, "2/2 estimate no_usage"},
		"reasoning by another source": {reply{script: "a", completion: 7, source: fromIDs}, "7/7 estimate no_tokens"},
	})
}

func TestByTokenizer(t *testing.T) {
	spelled, long := fakeBackend{features: stages.Tokenizer, spellsCloser: true}, strings.Repeat("a", maxKept)
	failsOn := func(text string) fakeBackend { return fakeBackend{features: stages.Tokenizer, failsOn: text} }
	checkCounts(t, map[string]countCase{
		"text that adds up":           {reply{script: "a|b>4@$", completion: 5, backend: tokenizes}, "2/5 tokenizer"},
		"text that does not":          {reply{script: "ab>4$", completion: 6, backend: tokenizes}, "2/6 tokenizer text_differs"},
		"a guessed start":             {reply{script: "!ab>4$", doubt: stages.StartGuessed, completion: 5, backend: tokenizes}, "2/5 tokenizer start_guessed"},
		"no total":                    {reply{script: "ab>4$", completion: stages.Unknown, backend: tokenizes}, "2/5 tokenizer no_usage"},
		"a failure":                   {reply{script: "ab>4$", completion: 5, backend: failsOn("ab")}, "2/5 estimate no_tokens"},
		"another source":              {reply{script: "ab>4$", completion: 5, backend: tokenizes, source: fromBackend}, "2/5 estimate no_tokens"},
		"an end token in the block":   {reply{script: "ab$", completion: 3, backend: tokenizes}, "2/3 tokenizer"},
		"one that may be a stop":      {reply{script: "ab$", completion: 3, backend: tokenizes, stops: []string{"END"}}, "2/3 tokenizer text_differs"},
		"stops, and no end token":     {reply{script: "<ab", completion: 3, backend: tokenizes, stops: []string{"END"}}, "2/3 tokenizer"},
		"stops, and an answer":        {reply{script: "ab>4$", completion: 5, backend: tokenizes, stops: []string{"END"}}, "2/5 tokenizer"},
		"ids, by the operator's wish": {reply{script: "a|*|b>4$", shows: ids, completion: 5, backend: tokenizes, source: fromTokenizer}, "2/5 tokenizer"},
		"too much text":               {reply{script: long + ">4$", completion: maxKept + 3, backend: tokenizes}, "524288/524291 estimate no_tokens"},

		"a guess among totals":            {reply{script: "a|b?>4|4$", shows: totals, completion: 6, backend: tokenizes}, "2/6 tokenizer"},
		"an unplaced boundary":            {reply{script: "a|!b>4|4|4$", doubt: stages.BoundaryUnplaced, shows: totals, completion: 9, backend: tokenizes}, "2/9 tokenizer"},
		"a guess that does not add up":    {reply{script: "a|*b?>4|4$", shows: totals, completion: 7, backend: tokenizes}, "3/7 usage boundary_unplaced"},
		"a failure at the guess":          {reply{script: "a|b?>4|4$", shows: totals, completion: 6, backend: failsOn("b")}, "2/6 usage boundary_unplaced"},
		"sure text is not read again":     {reply{script: long + "|*b|c?>4|4$", shows: totals, completion: maxKept + 7, backend: tokenizes}, "524291/524295 tokenizer"},
		"unaligned text is":               {reply{script: "*a,|b?>4|4$", shows: totals, completion: 7, backend: tokenizes}, "3/7 usage boundary_unplaced"},
		"an answer need not add up":       {reply{script: "a?>|4$", shows: totals, completion: 9, backend: tokenizes, stops: []string{"END"}}, "1/9 tokenizer"},
		"unless nothing was guessed":      {reply{script: "a>|4$", shows: totals, completion: 3, backend: tokenizes}, "1/3 usage tokens_missing"},
		"or it has a guess":               {reply{script: "a?>|?4$", shows: totals, completion: 9, backend: tokenizes}, "1/9 usage boundary_unplaced"},
		"or there are other choices":      {reply{script: "a?>|4$&4$", shows: totals, completion: 9, backend: tokenizes}, "1/9 usage boundary_unplaced"},
		"or tokens can be missing":        {reply{script: "a?>|4$", shows: logprobs, completion: 9, backend: tokenizes}, "1/9 usage boundary_unplaced"},
		"an open block must":              {reply{script: "<?a|b", shows: totals, completion: 4, backend: tokenizes}, "3/4 usage boundary_unplaced"},
		"ids that show the closer":        {reply{script: "a?>4$", shows: ids, completion: 4, backend: tokenizes}, "1/4 ids boundary_unplaced"},
		"ids of a closer that is spelled": {reply{script: "a?>4$", shows: ids, completion: 4, backend: spelled}, "1/4 tokenizer"},
	})
}

func TestByEstimate(t *testing.T) {
	long := strings.Repeat("a", 40)
	checkCounts(t, map[string]countCase{
		"chunks of one token":        {reply{script: "aaaaaa|>|4|4|4|$", completion: 6}, "1/6 estimate no_tokens"},
		"chunks of several":          {reply{script: "aaaaaa|>|44|$", completion: 10}, "6/10 estimate no_tokens"},
		"a whole reply":              {reply{script: "aaaaaaaaa>4$", completion: 4, whole: true}, "2/4 estimate no_tokens"},
		"a stream with a call":       {reply{script: long + ">@|4&/", completion: 99}, "5/99 estimate no_tokens"},
		"a whole reply with one":     {reply{script: long + ">@$", completion: 99, whole: true}, "10/99 estimate no_tokens"},
		"tokens but no text":         {reply{script: "*>4$", shows: ids, completion: 4, source: fromEstimate}, "0/4 estimate configured"},
		"a stream without a total":   {reply{script: long + "|>|4$", completion: stages.Unknown}, "1/4 estimate no_usage"},
		"a whole reply without one":  {reply{script: long + ">4444$", completion: stages.Unknown, whole: true}, "10/13 estimate no_usage"},
		"the splitter's doubt stays": {reply{script: "!a>4$", doubt: stages.StartGuessed, completion: 4}, "1/4 estimate start_guessed"},
	})
}
