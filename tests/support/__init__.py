"""What the tests share: data, policies and servers."""
