apiVersion: v2
name: manifests
description: The objects that its values list, for the tests
version: 0.1.0
