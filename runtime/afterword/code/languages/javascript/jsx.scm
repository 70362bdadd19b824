; Rendering a component is a call. Lower-case tags are HTML.
([(jsx_opening_element name: (_) @callee) (jsx_self_closing_element name: (_) @callee)] (#match? @callee "[A-Z.]"))
