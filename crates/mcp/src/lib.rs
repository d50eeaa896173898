//! A2A agents as the tools of an MCP server.
