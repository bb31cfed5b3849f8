package chat

import (
	"cmp"

	"github.com/tidwall/gjson"

	"thinkwire/proxy/internal/api"
)

// withTemplateTools leaves the prompt as it was before the tool choice was taken out.
// vLLM may be set to keep tools from the template when the choice is
// none, but gives it a template argument of that name in any case.
func withTemplateTools(body api.Body) api.Body {
	const argument = "chat_template_kwargs.tools"
	if body.Get(argument).Type != gjson.Null {
		return body
	}
	list := []byte{'['}
	for tool := range body.Get("tools").Values() {
		list = append(api.Separate(list), templateTool(tool)...)
	}
	return body.Set(argument, string(list)+"]")
}

// templateTool spells a tool as vLLM does for a template. Templates print it as it
// is, and any difference from the other turns would miss the prefix cache.
func templateTool(tool gjson.Result) api.JSON {
	spelled := api.JSON(`{"type":"function","function":{}}`)
	for _, path := range []string{"function.name", "function.description", "function.parameters"} {
		spelled = spelled.Set(path, cmp.Or(tool.Get(path).Raw, "null"))
	}
	for _, path := range []string{"function.strict", "function.defer_loading", "defer_loading"} {
		if flag := tool.Get(path); flag.IsBool() {
			spelled = spelled.Set(path, flag.Raw)
		}
	}
	return spelled
}

// mayCallStrictTool reports whether the model is free to call a tool that is marked
// strict. vLLM then lets it choose between a call and the request's schema.
func mayCallStrictTool(body api.Object) bool {
	return body.Get("tool_choice").Str != "none" && body.Get("tools").Get("#(function.strict==true)").Exists()
}
