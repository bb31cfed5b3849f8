package toolformat

import "strings"

// The spellings that several rows of the table share.

var llama = spelling{separator: "; ", traits: traits{argumentsMember: "parameters"}}

var harmonyFraming = []string{
	"<|start|>assistant", "<|channel|>final(<|constrain|>{=json})<|message|>", "<|channel|>commentary<|message|>",
	"<|end|>", "<|call|>", "<|return|>",
}

func tagged(head, tail string) spelling { return spelling{head: head, tail: tail, separator: "\n"} }

func array(opener, closer string) spelling {
	return spelling{open: opener + "[", separator: ", ", close: "]" + closer}
}

func inkling(header string) spelling {
	return spelling{head: header + "<|content_invoke_tool_json|>", tail: "(<|end_message|>)", traits: traits{argumentsMember: "args"}}
}

func deepSeek(header, fence, separator string) spelling {
	return spelling{
		open: "<｜tool▁calls▁begin｜>", close: "<｜tool▁calls▁end｜>", separator: separator,
		head: "<｜tool▁call▁begin｜>" + header, tail: fence + "<｜tool▁call▁end｜>", traits: traits{body: jsonBody},
	}
}

func harmony(header string) spelling {
	return spelling{head: header, tail: "(<|call|>)", separator: "<|start|>assistant", traits: traits{body: jsonBody}}
}

func beam(header string) spelling {
	return spelling{
		head: header, tail: "<|{=call|end}|>", separator: "<|start|>assistant",
		key: `<rfl:parameter name="{key}">`, closer: "</rfl:parameter>", gap: "\n",
		traits: traits{body: keyedBody, values: paddedValues, closerOmitted: true},
	}
}

func qwen(tag string) spelling {
	return spelling{
		open: "<" + tag + ">\n", close: "\n</" + tag + ">", separator: "\n", head: "<function={name}>\n", tail: "</function>",
		key: "<parameter={key}>", closer: "</parameter>", gap: "\n",
		traits: traits{body: keyedBody, style: "qwen_xml", perCall: true, values: paddedValues, closerOmitted: true},
	}
}

func glm(gap string) spelling {
	return spelling{
		head: "<tool_call>{name}" + gap, tail: "</tool_call>", separator: gap,
		key: "<arg_key>{key}</arg_key>" + gap + "<arg_value>", closer: "</arg_value>", gap: gap, traits: traits{body: keyedBody},
	}
}

func hunyuan(afterName, gap string) spelling {
	s := glm(gap).in("<tool_calls>"+gap, gap+"</tool_calls>").renamed(">", "{suffix}>")
	s.head = "<tool_call{suffix}>{name}" + afterName + gap
	return s
}

// invoke is the spelling in which names and keys are attributes.
func invoke(section, namespace string) spelling {
	return spelling{
		open: "<" + section + ">\n", close: "\n</" + section + ">", separator: "\n",
		head: "<" + namespace + `invoke name="{name}"{/}>` + "\n", tail: "</" + namespace + "invoke>",
		key: "<" + namespace + `parameter name="{key}">`, closer: "</" + namespace + "parameter>", gap: "\n",
		traits: traits{body: keyedBody},
	}
}

func dsml(namespace, section, style string) []spelling {
	s := invoke(namespace+section, namespace).styled(style)
	s.key = "<" + namespace + `parameter name="{key}"( string="{string}")>`
	// Models misspell the section's tag, at either end.
	s.close = "\n</" + namespace + "{=" + section + "}>"
	return []spelling{s, s.in("<"+namespace+"{="+section+"}>", s.close).needingDeclaredName()}
}

func muse() spelling {
	s := invoke("atem:function_calls", "atem:").only(afterIndent)
	s.open, s.separator, s.perCall = " to={name}<|message|>"+s.open, "<|eom|><|start|>assistant", true
	return s
}

func gemma(opener, closer, quote string) spelling {
	return spelling{head: opener + "(call:){name}", tail: closer, traits: traits{body: gemmaBody, quote: quote}}
}

func python(opener, closer string) spelling {
	s := array(opener, closer)
	s.head, s.body = "{name}", pythonBody
	return s
}

func (s spelling) in(opener, closer string) spelling {
	s.open, s.close = opener, closer
	return s
}

func (s spelling) styled(style string) spelling {
	s.style = style
	return s
}

func (s spelling) needingDeclaredName() spelling {
	s.unsure = true
	return s
}

func (s spelling) only(at place) spelling {
	s.place = at
	return s
}

// bare is for calls that no marker announces.
func (s spelling) bare() spelling { return s.needingDeclaredName().only(atLineStart) }

// renamed replaces old in every template.
func (s spelling) renamed(old, replacement string) spelling {
	for _, template := range []*string{&s.open, &s.close, &s.head, &s.tail, &s.key, &s.closer} {
		*template = strings.ReplaceAll(*template, old, replacement)
	}
	return s
}
