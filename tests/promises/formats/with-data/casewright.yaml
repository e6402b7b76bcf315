format: 1
defaults: {expect: {no_error: true}}
