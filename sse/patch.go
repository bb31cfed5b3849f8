package sse

import "strconv"

// Set gives an object's member key the JSON value raw, adding the member if
// need be. Like every edit, it copies what it is given.
func (v Value) Set(key string, raw []byte) {
	if v.IsObject() {
		v.patch(key, append(v.doc.arena, raw...))
	}
}

// SetText is [Value.Set] for a string.
func (v Value) SetText(key string, text []byte) {
	if v.IsObject() {
		v.patch(key, AppendString(v.doc.arena, text))
	}
}

// SetCount is [Value.Set] for an integer.
func (v Value) SetCount(key string, n int) {
	if v.IsObject() {
		v.patch(key, strconv.AppendInt(v.doc.arena, int64(n), 10))
	}
}

// patch points the member key at what arena has gained.
func (v Value) patch(key string, arena []byte) {
	d := v.doc
	start := int32(len(d.arena))
	d.arena = arena

	index, last := v.firstChild(), int32(0)
	for index != 0 && d.nodes[index].key != key {
		last, index = index, d.nodes[index].next
	}
	if index == 0 {
		index = d.link(last, node{key: key, parent: v.index})
	}
	n := &d.nodes[index]
	n.patchStart, n.patchTo = start, int32(len(arena))
	if n.end == 0 {
		d.mark(index, added)
	} else {
		d.mark(index, replaced)
	}
}

// Delete removes every member called key from an object.
func (v Value) Delete(key string) {
	if !v.IsObject() {
		return
	}
	for i := v.firstChild(); i != 0; i = v.doc.nodes[i].next {
		if v.doc.nodes[i].key == key {
			v.doc.mark(i, removed)
		}
	}
}

// Remove takes the value out of its object or array.
func (v Value) Remove() {
	if v.index != 0 {
		v.doc.mark(v.index, removed)
	}
}

// Restore undoes the setting or removal of the value itself. Edits made inside
// it count again.
func (v Value) Restore() {
	if v.index != 0 && v.node().edit != untouched {
		v.node().edit = untouched
		if v.node().located {
			v.node().edit = inside
		}
	}
}

func (d *Doc) mark(index int32, e edit) {
	d.nodes[index].edit = e
	for i := d.nodes[index].parent; i != 0 && d.nodes[i].edit == untouched; i = d.nodes[i].parent {
		d.nodes[i].edit = inside
	}
}

// Removed reports whether the value was taken out of its object or array.
func (v Value) Removed() bool { return v.index != 0 && v.node().edit == removed }

// Changed reports whether the value or anything in it was edited.
func (v Value) Changed() bool { return v.index != 0 && v.node().edit != untouched }

// Append appends the value with its edits. What was not edited is copied byte
// for byte, except for the spacing between the members of an edited container.
func (v Value) Append(dst []byte) []byte {
	if v.index == 0 {
		return append(dst, "null"...)
	}
	d, n := v.doc, v.node()
	switch n.edit {
	case replaced, added:
		return append(dst, d.arena[n.patchStart:n.patchTo]...)
	case untouched, removed:
		return append(dst, d.src[n.start:n.end]...)
	}
	dst = append(dst, d.src[n.start])
	empty := len(dst)
	for i := n.child; i != 0; i = d.nodes[i].next {
		child := &d.nodes[i]
		if child.edit == removed {
			continue
		}
		if len(dst) > empty {
			dst = append(dst, ',')
		}
		switch child.edit {
		case untouched:
			dst = append(dst, d.src[child.from:child.end]...)
			continue
		case added:
			dst = append(AppendString(dst, child.key), ':')
		default:
			dst = append(dst, d.src[child.from:child.start]...)
		}
		dst = Value{d, i}.Append(dst)
	}
	return append(dst, d.src[n.end-1])
}
