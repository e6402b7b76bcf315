format: 1
name: new
