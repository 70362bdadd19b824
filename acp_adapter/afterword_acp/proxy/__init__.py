"""The ACP proxy: relays between an editor and an agent, injecting and recording on the way."""
