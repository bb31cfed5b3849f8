package bill

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

const unknownCell, totalCell = "-", "total"

// WriteTable writes s for a terminal, with the total as its last row.
func (s *Statement) WriteTable(w io.Writer) error {
	rows, decimals := append(slices.Clone(s.rows), &s.total), 0
	for _, r := range rows {
		decimals = max(decimals, decimalsOf(&r.cost), decimalsOf(&r.estimatedCost))
	}
	lines := [][]string{s.columns()}
	for i := len(s.by); i < len(lines[0]); i++ {
		lines[0][i] = strings.TrimSuffix(strings.TrimSuffix(lines[0][i], "_tokens"), "_requests")
	}
	for _, r := range rows {
		lines = append(lines, spell(s.cells(r), unknownCell, tableText, decimals))
	}
	total := lines[len(lines)-1]
	clear(total[:len(s.by)])
	total[0] = totalCell

	widths := make([]int, len(total))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	var out bytes.Buffer
	for _, line := range lines {
		for i, cell := range line {
			switch padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)); {
			case i < len(s.by):
				line[i] = cell + padding
			case !s.priced || i < len(line)-1: // a number
				line[i] = padding + cell
			}
		}
		out.WriteString(strings.TrimRight(strings.Join(line, "  "), " ") + "\n")
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteCSV writes s for a spreadsheet. It has no total, which a sum would count again.
func (s *Statement) WriteCSV(w io.Writer) error {
	lines := [][]string{s.columns()}
	for _, r := range s.rows {
		lines = append(lines, spell(s.cells(r), "", spreadsheetText, 0))
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// WriteJSON writes s for a program. Amounts are strings, which no parser rounds.
func (s *Statement) WriteJSON(w io.Writer) error {
	columns := s.columns()
	object := func(r *row, from int) map[string]any {
		members := map[string]any{}
		for i, cell := range s.cells(r)[from:] {
			if amount, ok := cell.(*big.Rat); ok {
				cell = amount.FloatString(decimalsOf(amount))
			}
			members[columns[from+i]] = cell
		}
		return members
	}
	rows := make([]map[string]any, len(s.rows))
	for i, r := range s.rows {
		rows[i] = object(r, 0)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string]any{"rows": rows, "total": object(&s.total, len(s.by))})
}

// spell writes cells as text. An amount gets at least that many decimals.
func spell(cells []any, unknown string, name func(string) string, decimals int) []string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		switch cell := cell.(type) {
		case nil:
			texts[i] = unknown
		case string:
			texts[i] = name(cell)
		case []string:
			names := make([]string, len(cell))
			for j := range cell {
				names[j] = name(cell[j])
			}
			texts[i] = strings.Join(names, ", ")
		case *big.Rat:
			texts[i] = cell.FloatString(max(decimals, decimalsOf(cell)))
		default:
			texts[i] = fmt.Sprint(cell)
		}
	}
	return texts
}

// decimalsOf returns how many it takes to write an amount exactly, and at least two.
func decimalsOf(amount *big.Rat) int {
	n, _ := amount.FloatPrec() // prices are decimals, so none recurs
	return max(n, 2)
}

// printable quotes a name that could steer a terminal, or pass for another.
func printable(name string) string {
	isPlain := utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) })
	if !isPlain || name == "" || name[0] == '"' || name != strings.TrimSpace(name) {
		return strconv.Quote(name)
	}
	return name
}

func tableText(name string) string {
	if name == unknownCell || name == totalCell {
		return strconv.Quote(name)
	}
	return printable(name)
}

// notText matches what a spreadsheet takes for a formula or a number, and what begins with the mark for text.
var notText = regexp.MustCompile(`^[-+=@'＝＋－＠]|^[\d.,]+([eE][-+]?\d+)?%?$`)

func spreadsheetText(name string) string {
	if name = printable(name); notText.MatchString(name) {
		return "'" + name
	}
	return name
}
