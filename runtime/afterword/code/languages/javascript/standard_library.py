"""Names that JavaScript's runtimes provide, limited to those that a workspace is likely to define too."""

from afterword.code.languages.nodes import split_to_set

GLOBAL_NAMES = split_to_set("""
    AbortController Array ArrayBuffer Blob Boolean Buffer Cache Comment Date Document Element Error Event EventTarget
    File FormData Function Headers Image JSON Map Math Node Number Object Omit Partial Pick Promise Proxy Range Readonly
    Record Reflect RegExp Request Required Response Set Storage String Symbol Text TextDecoder TextEncoder URL
    URLSearchParams WeakMap WebSocket Worker addEventListener alert atob btoa caches clearInterval clearTimeout close
    confirm console crypto decodeURI decodeURIComponent document encodeURI encodeURIComponent escape exports fetch
    global globalThis history isFinite isNaN localStorage location module navigator open parseFloat parseInt performance
    print process prompt queueMicrotask requestAnimationFrame require self setImmediate setInterval setTimeout
    structuredClone unescape window
""")
NODE_MODULES = split_to_set("""
    assert buffer child_process crypto dns events fs http https net os path process readline stream timers tls url util
    worker_threads zlib
""")
