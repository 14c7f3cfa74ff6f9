"""Administration. One description of each resource drives its REST calls and its pages."""
