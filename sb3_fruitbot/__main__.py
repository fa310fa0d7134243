from sb3_fruitbot_cli import main

if __name__ == "__main__":
    main()
